"""Gets a model onto a board: as the verifier app, or as a library for other firmware."""
