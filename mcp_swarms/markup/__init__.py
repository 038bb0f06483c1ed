"""Building HTML from text that is not trusted, for the viewer and for features' own views."""
