"""Content that several lessons have in common, since one lesson never imports another."""
