"""`manifest.json`, spec 2.1: its model and its validation. Expressions stay text here."""
