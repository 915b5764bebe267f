-- Format 1 stored chats and traces as their files spelled them. Such a file must be read that way
-- again, or its items would come back under other ids and hashes.
INSERT INTO settings SELECT 'literal_items', 'true' WHERE EXISTS (SELECT 1 FROM items);
