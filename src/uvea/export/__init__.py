"""Results as files for people and programs: tables, masks and reports."""
