package dev.millrace.server.cluster.membership;

import org.apache.hc.core5.http.HttpHost;

/**
 * One process of a cluster, and its cluster port.
 *
 * @param id new at each start
 */
record PodAddress(String id, String host, int port) {
  HttpHost httpHost() {
    return new HttpHost("https", host, port);
  }
}
