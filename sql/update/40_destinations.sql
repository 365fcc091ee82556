
ALTER TABLE destination_progress ADD term bigint NOT NULL DEFAULT 0;
