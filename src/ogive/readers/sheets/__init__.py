"""Opens one sheet of a workbook as rows of values, at a cost that follows its cells."""
