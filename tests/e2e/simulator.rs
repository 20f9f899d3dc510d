//! The simulator's objects, held against a real API server.

use fleetwatch::sim::{Cluster, ClusterPhase, Platform, PoolPhase, Resource, Simulator};

use crate::support::{ApiServer, objects};

#[test]
fn a_real_server_keeps_simulated_objects_whole() {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.spoke("east");
    let mut rng = fastrand::Rng::with_seed(1);
    let now = jiff::Timestamp::now().as_second();
    let platforms = [Platform::Aws, Platform::Azure].into_iter().cycle();
    let pool_phases = PoolPhase::ALL.into_iter().cycle();
    for ((phase, platform), pool_phase) in ClusterPhase::ALL
        .into_iter()
        .zip(platforms)
        .zip(pool_phases)
    {
        let mut cluster = Cluster::random(platform, &mut rng, now);
        let [mut pool, _] = cluster.pools();
        cluster.enter(phase, now);
        pool.enter(pool_phase, now);
        if phase == ClusterPhase::Ready {
            cluster.pause(now);
        }
        spoke.put_cluster(cluster);
        spoke.put_pool(pool);
    }
    spoke.put_json(
        Resource::HOSTED_CLUSTERS,
        objects::broken(objects::cluster("clusters", "oak")),
    );
    spoke.put_json(
        Resource::NODE_POOLS,
        objects::pool("clusters", "oak-a", "oak"),
    );

    let server = ApiServer::start();
    for resource in [Resource::HOSTED_CLUSTERS, Resource::NODE_POOLS] {
        for object in spoke.objects(resource) {
            assert_eq!(server.apply(&object)["status"], object["status"]);
        }
    }
}
