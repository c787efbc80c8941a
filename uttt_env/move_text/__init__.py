"""Finding the moves in a text, however a person or a program laid them out."""
