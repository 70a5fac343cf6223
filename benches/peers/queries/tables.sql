-- The tables of parquet_queries.py, in DuckDB's SQL. Their rows are the same every time.
CREATE MACRO chance(i, salt) AS (hash(i * 64 + salt) >> 11) / 9007199254740992.0;
CREATE MACRO pick(i, salt, choices, skew) AS floor(pow(chance(i, salt), skew) * choices)::BIGINT;
CREATE MACRO uuid_of(name) AS md5(name)::UUID::VARCHAR;

-- Integer keys with 10, 10,000 and all different values.
COPY (
    SELECT pick(i, 1, 10, 1) AS id1, pick(i, 2, 10000, 1) AS id2, i AS id3,
        round(chance(i, 3) * 100, 6) AS v2
    FROM range(10000000) t(i) ORDER BY chance(i, 4)
) TO 'numbers.parquet';

-- Wide rows over 90 days, with 100,000 skewed users and 2M orders.
COPY (
    SELECT i AS seq,
        uuid_of('e' || i) AS event_id,
        uuid_of('u' || pick(i, 1, 100000, 2)) AS user_id,
        uuid_of('o' || pick(i, 2, 2000000, 1)) AS order_id,
        'tenant-' || pick(i, 3, 200, 6) AS tenant,
        ['US', 'DE', 'FR', 'GB', 'IN', 'BR', 'JP', 'CA'][1 + pick(i, 4, 8, 2)] AS country,
        'category/' || pick(i, 5, 1000, 1) || '/products' AS category,
        make_timestamp(1767225600000000 + i * 2592000) AS ts,
        round(chance(i, 6) * 500, 2) AS amount,
        1 + pick(i, 7, 9, 1) AS qty,
        amount::DECIMAL(12, 2) AS price,
        CASE WHEN chance(i, 8) < 0.1 THEN 'campaign-autumn-' || pick(i, 9, 50, 1) END AS campaign,
        'https://shop.example/p/' || md5('p' || pick(i, 10, 500000, 1)) || '?ref=newsletter' AS url,
        'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/' || pick(i, 11, 140, 1) AS agent
    FROM range(3000000) t(i) ORDER BY chance(i, 12)
) TO 'events.parquet';
