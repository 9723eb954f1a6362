"""Where the time of a call goes, line by line."""
