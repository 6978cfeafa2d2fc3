"""Read patient rows from files, in the formats and layouts in which people export them."""
