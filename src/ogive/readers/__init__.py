"""Files and objects as tables: each is opened as a `Reader`, whose tasks give batches of rows."""
