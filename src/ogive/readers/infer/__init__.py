"""What text spells: numbers, dates and booleans, and the votes that settle a column's type."""
