//! A Ballista scheduler that plans windows for windrow.

use std::net::{IpAddr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;

use ballista_core::error::Result;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use clap::Parser;

/// A Ballista scheduler that plans windows for windrow.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// The address to listen on. Whoever can reach it can run queries.
    #[arg(long, default_value = "127.0.0.1")]
    bind_host: IpAddr,
    /// The port for clients and executors.
    #[arg(long, default_value_t = 50050)]
    port: u16,
    /// The name by which executors reach this scheduler [default: the bind host].
    #[arg(long)]
    external_host: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = serve(Flags::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("windrow-scheduler: {error}");
    ExitCode::FAILURE
}

async fn serve(flags: Flags) -> Result<()> {
    let config = SchedulerConfig {
        bind_host: flags.bind_host.to_string(),
        bind_port: flags.port,
        external_host: flags.external_host.unwrap_or_else(|| flags.bind_host.to_string()),
        override_session_builder: Some(Arc::new(windrow_ballista::session_state)),
        override_config_producer: Some(Arc::new(windrow_ballista::session_config)),
        override_physical_codec: Some(windrow_ballista::codec()),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_from_config(&config).await?;
    start_server(cluster, SocketAddr::new(flags.bind_host, flags.port), Arc::new(config)).await
}
