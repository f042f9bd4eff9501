"""Reading tables and describing their columns."""
