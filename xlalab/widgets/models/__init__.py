"""The state of each panel, and what can be done with it. Nothing here knows of widgets."""
