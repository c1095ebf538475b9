"""The repositories, and beneath them the row-level functions that they share."""
