"""Pictures and pages. Nothing here knows a result class."""
