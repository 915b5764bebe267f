-- Openings up to this time were made before there was a ledger, and are among its first entries.
INSERT INTO settings SELECT 'opened_before_ledger', printf('%.6f', at + 0.001) FROM openings
ORDER BY at DESC LIMIT 1;
