"""One file for each format of output. They see only the model."""
