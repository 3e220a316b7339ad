package dev.millrace.server.cluster.membership;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hc.core5.http.HttpHost;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.source.InvalidConfigurationPropertyValueException;

/** Where to look for pods: at every address of the configured names, resolved anew each time. */
final class Seeds {
  private static final Logger log = LoggerFactory.getLogger(Seeds.class);
  private static final Pattern MEMBER =
      Pattern.compile("([\\w.-]+|\\[[\\p{XDigit}:.]+])(?::(\\d{1,5}))?");

  private record Seed(String host, int port) {}

  private final List<Seed> seeds;
  private final Set<Seed> reported = ConcurrentHashMap.newKeySet();

  Seeds(ClusterSettings settings) {
    seeds =
        Stream.concat(settings.members().stream(), Stream.of(settings.serviceDns()))
            .filter(text -> !text.isBlank())
            .map(text -> parse(text.strip(), settings.port()))
            .toList();
  }

  List<HttpHost> resolve() {
    List<HttpHost> hosts = new ArrayList<>();
    for (Seed seed : seeds) {
      try {
        for (InetAddress address : InetAddress.getAllByName(seed.host())) {
          hosts.add(new HttpHost("https", address.getHostAddress(), seed.port()));
        }
      } catch (UnknownHostException _) {
        if (reported.add(seed)) {
          log.warn("No pod is known by the name {}; it will be looked up again", seed.host());
        }
      }
    }
    return hosts;
  }

  private static Seed parse(String text, int defaultPort) {
    Matcher member = MEMBER.matcher(text);
    if (!member.matches()) {
      throw new InvalidConfigurationPropertyValueException(
          "millrace.cluster", text, "A member or a Service is a host, or host:port.");
    }
    String port = member.group(2);
    return new Seed(member.group(1), port == null ? defaultPort : Integer.parseInt(port));
  }
}
