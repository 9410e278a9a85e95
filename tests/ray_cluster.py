"""`python -m tests.ray_cluster`: two Ray nodes on loopback. Prints their address, and runs until its input ends."""

import sys

from labeler.cluster.joining import import_ray

if __name__ == "__main__":
    import_ray(on_loopback=True)
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, object_store_memory=80 * 2**20)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
