-- A study as the first release stored it. Never edit this: every later release must open it.
PRAGMA user_version = 1;
CREATE TABLE study (plan TEXT NOT NULL, seed TEXT NOT NULL, picture_bytes INTEGER NOT NULL);
CREATE TABLE cases (id INTEGER PRIMARY KEY, facts TEXT NOT NULL);
CREATE TABLE readers (name TEXT PRIMARY KEY, token TEXT NOT NULL UNIQUE);
CREATE TABLE answers (
    reader TEXT NOT NULL, round TEXT NOT NULL, position INTEGER NOT NULL, case_id INTEGER NOT NULL,
    choices TEXT NOT NULL, seconds REAL NOT NULL, time TEXT NOT NULL, PRIMARY KEY (reader, round, position));
INSERT INTO study VALUES ('{"template": "versus", "title": "t", "instructions": "i", "questions": [{"name": "closed",
    "text": "Closed?", "choices": ["yes", "no"], "hint": "", "truth": "closed", "model": "", "threshold": null,
    "measures": []}], "washout_days": 0, "model_seconds": null, "fit": "auto", "size_px": null, "trim": [0, 0, 0, 0]}',
    '7', 100);
INSERT INTO cases SELECT column1, '{"file": "/' || column1 || '.png", "frame": 0, "side": null, "patient": null,
    "source": null, "practice": false, "truth": {"closed": "' || column2 || '"}, "model": {}, "model_seconds": null,
    "measures": {}}' FROM (VALUES (1, 'yes'), (2, 'no'), (3, 'no'));
INSERT INTO readers VALUES ('ana', 'token');
INSERT INTO answers VALUES ('ana', 'unaided', 1, 3, '{"closed": "yes"}', 2.5, '2027-01-02T12:00:00+00:00');
