-- dedup_wide
SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY order_id ORDER BY ts DESC) AS rn FROM 'events.parquet') t WHERE rn = 1;

-- top3
SELECT * FROM (SELECT category, event_id, user_id, amount, row_number() OVER (PARTITION BY category ORDER BY amount DESC, seq) AS rn FROM 'events.parquet') t WHERE rn <= 3;

-- sessionize
SELECT user_id, ts, event_id, sum(is_new) OVER (PARTITION BY user_id ORDER BY ts) AS session FROM (
  SELECT user_id, ts, event_id, CASE WHEN lag(ts) OVER (PARTITION BY user_id ORDER BY ts) > ts - INTERVAL '30 minutes' THEN 0 ELSE 1 END AS is_new FROM 'events.parquet') t;

-- share_wide
SELECT *, amount / sum(amount) OVER (PARTITION BY tenant) AS share FROM 'events.parquet';

-- share_total
SELECT event_id, user_id, amount / sum(amount) OVER () AS share FROM 'events.parquet';

-- rolling_7d
SELECT user_id, ts, sum(price) OVER (PARTITION BY user_id ORDER BY ts RANGE BETWEEN INTERVAL '7 days' PRECEDING AND CURRENT ROW) AS week FROM 'events.parquet';

-- forward_fill
SELECT user_id, ts, last_value(campaign) IGNORE NULLS OVER (PARTITION BY user_id ORDER BY ts) AS campaign FROM 'events.parquet';

-- three_keys
SELECT event_id, row_number() OVER (PARTITION BY user_id ORDER BY ts) AS a, rank() OVER (PARTITION BY category ORDER BY amount DESC) AS b, avg(amount) OVER (PARTITION BY country) AS c FROM 'events.parquet';

-- sum_alone
SELECT user_id, ts, sum(amount) OVER w AS s FROM 'events.parquet' WINDOW w AS (PARTITION BY user_id ORDER BY ts);

-- sum_regr_slope
SELECT user_id, ts, sum(amount) OVER w AS s, regr_slope(amount, qty) OVER w AS r FROM 'events.parquet' WINDOW w AS (PARTITION BY user_id ORDER BY ts);

-- sum_string_agg
SELECT order_id, ts, sum(amount) OVER w AS s, string_agg(country, ',') OVER w AS r FROM 'events.parquet' WINDOW w AS (PARTITION BY order_id ORDER BY ts);

-- sum_beside_a_refused_call
SELECT order_id, ts, sum(amount) OVER w AS s, median(price) OVER w AS r FROM 'events.parquet' WINDOW w AS (PARTITION BY order_id ORDER BY ts);
