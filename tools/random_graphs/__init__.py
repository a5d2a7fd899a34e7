"""Tests the compiler on random graphs. See docs/testing.md."""
