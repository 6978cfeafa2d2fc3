"""What our tables are: their columns, their labels, and how they are checked and added up."""
