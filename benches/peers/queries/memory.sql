-- total_numbers
SELECT seq, amount / sum(amount) OVER () AS share FROM 'events.parquet';

-- country_share
SELECT event_id, amount / sum(amount) OVER (PARTITION BY country) AS share FROM 'events.parquet';

-- category_share_wide
SELECT *, amount / sum(amount) OVER (PARTITION BY category) AS share FROM 'events.parquet';

-- ntile
SELECT event_id, user_id, ntile(10) OVER (ORDER BY amount, seq) AS decile FROM 'events.parquet';

-- count_over_page
SELECT event_id, user_id, url, count(*) OVER () AS total FROM 'events.parquet' ORDER BY seq LIMIT 50;

-- lead_wide
SELECT *, lead(url) OVER (PARTITION BY user_id ORDER BY ts) AS next FROM 'events.parquet';

-- lag_url
SELECT user_id, ts, lag(url) OVER (PARTITION BY user_id ORDER BY ts) AS before FROM 'events.parquet';
