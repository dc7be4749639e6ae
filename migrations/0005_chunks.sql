-- The ids and places of the chunks of the trace's latest requests, as JSON. It is on this row because every post writes
-- the row anyway. Only ingest reads it, and losing it costs one whole upload.
ALTER TABLE traces ADD COLUMN chunk_index TEXT;
