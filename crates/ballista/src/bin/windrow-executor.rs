//! A Ballista executor that runs windows on windrow.

use std::process::ExitCode;
use std::sync::Arc;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use clap::Parser;

/// A Ballista executor that runs windows on windrow.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// The address to listen on. Whoever can reach it can run tasks.
    #[arg(long, default_value = "127.0.0.1")]
    bind_host: String,
    /// The port that serves shuffle data and results.
    #[arg(long, default_value_t = 50051)]
    port: u16,
    /// The port that takes tasks from the scheduler.
    #[arg(long, default_value_t = 50052)]
    grpc_port: u16,
    /// The name by which the rest of the cluster reaches this executor [default: the bind host].
    #[arg(long)]
    external_host: Option<String>,
    /// The scheduler's host.
    #[arg(long, default_value = "127.0.0.1")]
    scheduler_host: String,
    /// The scheduler's port.
    #[arg(long, default_value_t = 50050)]
    scheduler_port: u16,
    /// How many cores to offer; 0 means all.
    #[arg(long, default_value_t = 0)]
    vcores: usize,
    /// The memory pool's size in bytes; 0 means no limit [default: a share of the machine's].
    #[arg(long)]
    memory_pool_size: Option<u64>,
    /// The folder for shuffle files [default: a temporary one].
    #[arg(long)]
    work_dir: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let flags = Flags::parse();
    let config = ExecutorProcessConfig {
        external_host: Some(flags.external_host.unwrap_or_else(|| flags.bind_host.clone())),
        bind_host: flags.bind_host,
        port: flags.port,
        grpc_port: flags.grpc_port,
        scheduler_host: flags.scheduler_host,
        scheduler_port: flags.scheduler_port,
        // Lets a cluster's processes start in any order.
        scheduler_connect_timeout_seconds: 60,
        vcores: flags.vcores,
        memory_pool_size: flags.memory_pool_size,
        work_dir: flags.work_dir,
        override_config_producer: Some(Arc::new(windrow_ballista::session_config)),
        override_physical_codec: Some(windrow_ballista::codec()),
        ..ExecutorProcessConfig::default()
    };
    let Err(error) = start_executor_process(Arc::new(config)).await else {
        return ExitCode::SUCCESS;
    };
    eprintln!("windrow-executor: {error}");
    ExitCode::FAILURE
}
