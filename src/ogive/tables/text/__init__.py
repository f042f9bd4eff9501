"""Tables whose cells are text to be interpreted: CSV, JSON and workbooks."""
