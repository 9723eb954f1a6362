"""Results out: as a document for people, and in the formats of other tools."""
