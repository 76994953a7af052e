ALTER TABLE studies ADD COLUMN provenance TEXT NOT NULL DEFAULT '{}';  -- JSON: its owner, and a hash of its command
