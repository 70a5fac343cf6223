//! A scheduler and two executors, as processes on loopback, give local DataFusion's answers.

#[path = "../../datafusion/tests/adapter/agreement.rs"]
mod agreement;
#[path = "../../../tests/support/code_blocks.rs"]
mod code_blocks;
#[path = "../../datafusion/tests/adapter/sample.rs"]
mod sample;

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use ballista::prelude::SessionContextExt;
use ballista_core::config::{BALLISTA_ADAPTIVE_PLANNER_ENABLED, BALLISTA_PARALLEL_WINDOW_ENABLED};
use datafusion::execution::SessionStateBuilder;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::prelude::{DataFrame, ParquetReadOptions, SessionContext, col};
use tempfile::TempDir;

const ROWS: usize = 800;
const OPPOSITE_LAGS: &str = "lag(x, 2) OVER (PARTITION BY g ORDER BY t) AS a,
    lag(x, 2) IGNORE NULLS OVER (PARTITION BY g ORDER BY t DESC) AS b";
const WINDOWS: &[&str] = &[
    OPPOSITE_LAGS,
    "sum(i) FILTER (WHERE b) OVER (PARTITION BY g ORDER BY t ROWS 3 PRECEDING)",
    "avg(m) FILTER (WHERE abs(i) > 5) OVER (PARTITION BY s)",
    "last_value(s) IGNORE NULLS OVER (PARTITION BY g ORDER BY t)",
    "nth_value(i, 2) OVER (PARTITION BY s ORDER BY t ROWS 4 PRECEDING) AS a,
     nth_value(i, 2) OVER (PARTITION BY s ORDER BY t DESC ROWS 4 PRECEDING) AS b",
    "count(DISTINCT i) OVER (PARTITION BY g ORDER BY d RANGE INTERVAL '3' DAY PRECEDING)",
    "regr_r2(x, i) OVER (PARTITION BY g) AS a, string_agg(s, '/') OVER (PARTITION BY k ORDER BY t) AS b",
    "lead(s, 3, 'none') OVER (ORDER BY t) AS a, count(*) OVER () AS b",
];
/// DataFusion's own plans for these are wrong under `ORDER BY m LIMIT 3`.
const MISPLANNED: &[&str] = &[
    "SELECT m, count(*) OVER () FROM (SELECT min(id) AS m FROM data GROUP BY id)",
    "SELECT m, approx_distinct(m) OVER () FROM (SELECT min(id) AS m FROM data GROUP BY id)",
    "SELECT max(id) OVER (ORDER BY id DESC ROWS 2 PRECEDING) AS m FROM data",
    "SELECT max(CASE WHEN id > 5 THEN id END) OVER (ORDER BY id) AS m FROM data",
];

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).expect("a process of the cluster must end");
    }
}

struct Cluster {
    processes: Vec<Process>,
    port: u16,
    work_dirs: [TempDir; 2],
}

impl Cluster {
    fn start() -> Self {
        let listeners = [(); 5].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        let [port, others @ ..] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let work_dirs = [(); 2].map(|()| TempDir::new().unwrap());
        let mut scheduler = Command::new(env!("CARGO_BIN_EXE_windrow-scheduler"));
        let mut processes = vec![Process(scheduler.arg(format!("--port={port}")).spawn().unwrap())];
        for (ports, work_dir) in others.chunks(2).zip(&work_dirs) {
            let mut executor = Command::new(env!("CARGO_BIN_EXE_windrow-executor"));
            executor.arg(format!("--scheduler-port={port}")).arg("--vcores=1");
            executor.arg(format!("--port={}", ports[0])).arg(format!("--grpc-port={}", ports[1]));
            processes
                .push(Process(executor.arg("--work-dir").arg(work_dir.path()).spawn().unwrap()));
        }
        let mut cluster = Self { processes, port, work_dirs };
        cluster.wait_for_executors();
        cluster
    }

    fn wait_for_executors(&mut self) {
        let status = || -> std::io::Result<String> {
            let mut scheduler = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
            scheduler.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
            let mut reply = String::new();
            scheduler.read_to_string(&mut reply).map(|_| reply)
        };
        for _ in 0..1200 {
            if status().is_ok_and(|reply| reply.contains("ready: 2 executors")) {
                return;
            }
            for Process(child) in &mut self.processes {
                assert_eq!(child.try_wait().unwrap(), None, "a process of the cluster ended");
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("the executors didn't register: {:?}", status());
    }

    async fn client(&self, is_adaptive: bool) -> SessionContext {
        let config = windrow_ballista::session_config()
            .with_target_partitions(4)
            .with_batch_size(64)
            .set_bool(BALLISTA_ADAPTIVE_PLANNER_ENABLED, is_adaptive);
        let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
        let url = format!("df://127.0.0.1:{}", self.port);
        SessionContext::remote_with_state(&url, state).await.unwrap()
    }
}

fn write_table(folder: &Path) {
    let table = sample::sample(ROWS, 1);
    for part in 0..4 {
        let file = File::create(folder.join(format!("{part}.parquet"))).unwrap();
        let mut writer = ArrowWriter::try_new(file, table.schema(), None).unwrap();
        writer.write(&table.slice(part * ROWS / 4, ROWS / 4)).unwrap();
        writer.close().unwrap();
    }
}

/// Checks the answer, and gives the window nodes with the metrics that the executors reported.
async fn run(remote: &SessionContext, local: &SessionContext, sql: &str) -> Vec<String> {
    let rows = async |session: &SessionContext| session.sql(sql).await?.collect().await;
    let ours = rows(remote).await.unwrap();
    let stock = rows(local).await.unwrap();
    assert_eq!(agreement::difference(&ours, &stock, 1e-9), None, "{sql}");
    let analysis = remote.sql(&format!("EXPLAIN ANALYZE {sql}")).await.unwrap();
    let text = analysis.to_string().await.unwrap();
    let nodes: Vec<_> = text
        .lines()
        .filter(|line| line.contains("wdw=") || line.contains("TopN"))
        .map(Into::into)
        .collect();
    assert!(!nodes.is_empty(), "{text}");
    nodes
}

#[tokio::test]
async fn windows_run_on_the_executors() {
    let data = TempDir::new().unwrap();
    write_table(data.path());
    let cluster = Cluster::start();
    for is_adaptive in [true, false] {
        let remote = cluster.client(is_adaptive).await;
        // The same options, for the same column types, but DataFusion's own planner.
        let local = SessionContext::new_with_config(remote.copied_config());
        for session in [&remote, &local] {
            let path = data.path().to_str().unwrap();
            let options = ParquetReadOptions::default();
            session.register_parquet("data", path, options).await.unwrap();
        }

        for windows in WINDOWS {
            // An order that starts as a window's does tempts the optimizer to merge the two sorts.
            let sql = format!("SELECT g, id, {windows} FROM data ORDER BY g, id");
            let nodes = run(&remote, &local, &sql).await;
            for node in &nodes {
                let has_all_rows = node.contains(&format!("output_rows={ROWS},"));
                assert!(node.contains("WindrowExec") && has_all_rows, "{node}");
            }
        }

        // The adaptive planner optimizes after windrow's rules, and so reverses nothing.
        let opposite = format!("SELECT id, {OPPOSITE_LAGS} FROM data ORDER BY id");
        remote.sql("SET windrow.sort = false").await.unwrap();
        let nodes = run(&remote, &local, &opposite).await.concat();
        assert!(
            !nodes.contains("unsorted") && nodes.contains("reversed=true") != is_adaptive,
            "{nodes}"
        );
        remote.sql("SET windrow.sort = true").await.unwrap();
        assert!(run(&remote, &local, &opposite).await.concat().contains("unsorted"));

        let top = "SELECT g, id FROM data QUALIFY rank() OVER (PARTITION BY g ORDER BY t) <= 2
            ORDER BY id";
        let nodes = run(&remote, &local, top).await;
        let has_all_rows = |node: &String| node.contains(&format!("output_rows={ROWS},"));
        assert!(nodes.concat().contains("TopN") && !nodes.iter().any(has_all_rows), "{nodes:?}");

        let split = "SELECT approx_distinct(i) FILTER (WHERE b) OVER w, sum(i) OVER w,
            approx_distinct(k) OVER (PARTITION BY s)
            FROM data WINDOW w AS (PARTITION BY g ORDER BY t) ORDER BY id";
        let nodes = run(&remote, &local, split).await.concat();
        assert!(nodes.contains("not_windrow=") && nodes.contains("WindrowExec"), "{nodes}");

        let counted = "SELECT g, t, rank() OVER (PARTITION BY g ORDER BY t), count(*) OVER ()
            FROM data ORDER BY g, t";
        run(&remote, &local, counted).await;
        // DataFusion's own plan counts only the rows within the limit.
        let all = local.sql(counted).await.unwrap().collect().await.unwrap();
        let first = remote.sql(&format!("{counted} LIMIT 5")).await.unwrap().collect().await;
        assert_eq!(agreement::difference(&first.unwrap(), &[all[0].slice(0, 5)], 0.0), None);

        for inner in MISPLANNED {
            // Stored results tell the optimizer nothing that could mislead it.
            let stored = local.sql(inner).await.unwrap().cache().await.unwrap();
            let planned = remote.sql(inner).await.unwrap();
            let first = async |rows: DataFrame| {
                rows.sort_by(vec![col("m")])?.limit(0, Some(3))?.collect().await
            };
            let ours = first(planned).await.unwrap();
            let right = first(stored).await.unwrap();
            assert_eq!(agreement::difference(&ours, &right, 0.0), None, "{inner}");
        }

        let numbered = async |session: &SessionContext| {
            // The adaptive planner fails to sort the dictionary column, even with no window.
            let table = session.table("data").await?.select_columns(&["id", "t"])?;
            table.sort_by(vec![col("t")])?.window(vec![row_number()])?.collect().await
        };
        let ours = numbered(&remote).await.unwrap();
        assert_eq!(agreement::difference(&ours, &numbered(&local).await.unwrap(), 0.0), None);
    }
    for work_dir in &cluster.work_dirs {
        assert!(work_dir.path().read_dir().unwrap().count() > 0, "an executor ran no task");
    }
}

#[tokio::test]
async fn ballistas_rules_split_one_partition_where_they_are_right() {
    let data = TempDir::new().unwrap();
    write_table(data.path());
    let cluster = Cluster::start();
    let remote = cluster.client(true).await;
    remote.sql(&format!("SET {BALLISTA_PARALLEL_WINDOW_ENABLED} = true")).await.unwrap();
    let local = SessionContext::new_with_config(remote.copied_config());
    for session in [&remote, &local] {
        let path = data.path().to_str().unwrap();
        session.register_parquet("data", path, ParquetReadOptions::default()).await.unwrap();
    }
    for (window, is_split) in [
        ("sum(i) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)", true),
        ("max(i) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)", true),
        ("sum(i) OVER (ORDER BY k)", false),
        ("avg(x) OVER (ORDER BY t RANGE BETWEEN 90 PRECEDING AND 40 FOLLOWING)", true),
        ("max(i) OVER (ORDER BY k RANGE 90 PRECEDING)", true),
        ("count(i) OVER (ORDER BY t RANGE 90 PRECEDING)", true),
        ("first_value(i) OVER (ORDER BY t RANGE 90 PRECEDING)", true),
        ("row_number() OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)", false),
        ("lag(i) OVER (ORDER BY t RANGE 90 PRECEDING)", false),
        ("sum(i) FILTER (WHERE b) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)", false),
        ("sum(i) OVER (ORDER BY t ROWS BETWEEN UNBOUNDED PRECEDING AND 2 FOLLOWING)", false),
    ] {
        let sql = format!("SELECT {window} AS w, id FROM data");
        let sorted =
            async |rows: DataFrame| rows.sort_by(vec![col("w"), col("id")])?.collect().await;
        // Stored results tell the optimizer nothing that could mislead it.
        let right = sorted(local.sql(&sql).await.unwrap().cache().await.unwrap()).await.unwrap();
        let ours = sorted(remote.sql(&sql).await.unwrap()).await.unwrap();
        assert_eq!(agreement::difference(&ours, &right, 1e-12), None, "{window}");
        let analysis = remote.sql(&format!("EXPLAIN ANALYZE {sql}")).await.unwrap();
        let plan = analysis.to_string().await.unwrap();
        assert_eq!(plan.contains("RangeRepartitionExec"), is_split, "{plan}");
        assert_eq!(plan.contains("WindrowExec"), !is_split, "{plan}");
    }
}

#[tokio::test]
async fn statements_from_the_manual_run() {
    let block = code_blocks::code_blocks(include_str!("../../../docs/ballista.md"), "sh")[0];
    let block = block.replace("$PWD", env!("CARGO_MANIFEST_DIR"));
    let cluster = Cluster::start();
    let url = format!("df://127.0.0.1:{}", cluster.port);
    let client = SessionContext::remote(&url).await.unwrap();
    let mut printed = String::new();
    for statement in block.split('"').skip(1).step_by(2) {
        printed += &client.sql(statement).await.unwrap().to_string().await.unwrap();
    }
    assert!(printed.contains("before") && printed.contains("north"), "{printed}");
}
