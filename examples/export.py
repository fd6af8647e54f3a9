"""Take a graph into NetworkX and back, and write GraphML for Gephi or Cytoscape."""

import networkx as nx
from helpers import Report, command_line

import tegraph as tg


def main(argv=None):
    report = Report(command_line(__doc__).parse_args(argv).out, "export")
    data = tg.simulate.isxr(1000, n_bystanders=2).data
    graph = tg.discover(data, unit="bits")

    network = graph.to_networkx()
    print("Downstream of I:", sorted(nx.descendants(network, "I")))
    print("The link from S to X:", network.edges["S", "X"])

    # Any DiGraph can prune OutTE, so links can be added or struck out in NetworkX.
    network.remove_edge("I", "R")
    edited = tg.key_drivers(data, graph=network, unit="bits")
    print(f"OutTE of I without its link to R: {edited.out_te['I']:.2f} bits")

    path = report.path("isxr.graphml")
    graph.write_graphml(path, nodes=tg.key_drivers(data, graph=graph, unit="bits"))
    print(f"Wrote {path}, in which I has an OutTE of", end=" ")
    print(f"{nx.read_graphml(path).nodes['I']['out_te']:.2f} bits")


if __name__ == "__main__":
    main()
