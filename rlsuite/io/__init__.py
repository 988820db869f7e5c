"""Reading users' text files and spreadsheets, and writing files atomically."""
