"""All of reading. `registry` lists the formats, and `importing` is the way in."""
