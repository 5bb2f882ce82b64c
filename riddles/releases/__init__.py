"""Building, freezing, comparing and exporting releases."""
