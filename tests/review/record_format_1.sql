-- Reviews as the first release stored them. Never edit this: every later release must open it.
PRAGMA user_version = 1;
CREATE TABLE images (
    id INTEGER PRIMARY KEY, name BLOB NOT NULL, path BLOB NOT NULL, frame INTEGER NOT NULL, sha256 TEXT NOT NULL);
CREATE INDEX images_by_name ON images (name);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY, image INTEGER NOT NULL, action TEXT NOT NULL, reviewer TEXT NOT NULL,
    time TEXT NOT NULL, marks TEXT NOT NULL, automatic TEXT NOT NULL);
CREATE INDEX edits_by_image ON edits (image);
INSERT INTO images VALUES (1, CAST('a.jpg' AS BLOB), CAST('/in/a.jpg' AS BLOB), 0, 'abc');
INSERT INTO edits VALUES
    (1, 1, 'corrected', 'ana', '2027-01-02T12:00:00+00:00',
     '{"modality": "fundus", "disc": [[0, 0], [60, 0], [30, 60]], "cup": [[20, 15], [30, 15], [30, 30]]}', '{"vcdr": 0.4}'),
    (2, 1, 'reset', 'ben', '2027-01-02T12:01:00+00:00', '{}', '{"vcdr": 0.4}'),
    (3, 1, 'undo', 'ben', '2027-01-02T12:02:00+00:00', '{}', '{"vcdr": 0.4}');
