"""The front stage that makes a network's features of a microphone's samples."""
