"""Getting the user's code to the worker as it is now."""
