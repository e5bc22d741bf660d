"""CalculiX and Abaqus decks, as the cases that they stand for."""
