-- global_rank
SELECT id3, rank() OVER (ORDER BY v2 DESC) AS place FROM 'numbers.parquet';

-- global_moving_max
SELECT id3, v2, max(v2) OVER (ORDER BY id3 ROWS 49 PRECEDING) AS peak FROM 'numbers.parquet';

-- two_totals
SELECT id3, avg(v2) OVER (PARTITION BY id1) AS coarse, count(*) OVER (PARTITION BY id2) AS fine FROM 'numbers.parquet';

-- change
SELECT id2, id3, v2 - lag(v2) OVER (PARTITION BY id2 ORDER BY id3) AS change FROM 'numbers.parquet';

-- moving_stddev
SELECT id2, id3, stddev(v2) OVER (PARTITION BY id2 ORDER BY id3 ROWS 29 PRECEDING) AS spread FROM 'numbers.parquet';

-- neighbours
SELECT id2, id3, count(*) OVER (PARTITION BY id2 ORDER BY v2 RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS near FROM 'numbers.parquet';

-- best_five
SELECT * FROM (SELECT id2, id3, v2, rank() OVER (PARTITION BY id2 ORDER BY v2 DESC) AS place FROM 'numbers.parquet') WHERE place <= 5;
