package dev.millrace.server.security;

import dev.millrace.server.http.Problem;
import dev.millrace.tensor.format.Refusals;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.web.filter.OncePerRequestFilter;

/**
 * Keeps web pages from driving a service that asks for no token. Any page can post to loopback,
 * which {@code Origin} gives away; and it can point its own name at loopback, which {@code Host}
 * does. A plain address is a safe host, because nobody can point it elsewhere.
 */
final class BrowserGuard extends OncePerRequestFilter {
  private static final Pattern SAFE_HOST =
      Pattern.compile("(?:[\\w.-]+\\.)?localhost\\.?|\\d{1,3}(?:\\.\\d{1,3}){3}|\\[[\\da-f:.]+]");

  private final SecuritySettings settings;

  BrowserGuard(SecuritySettings settings) {
    this.settings = settings;
  }

  @Override
  protected void doFilterInternal(
      HttpServletRequest request, HttpServletResponse response, FilterChain chain)
      throws ServletException, IOException {
    Optional<String> objection = objectToHost(request).or(() -> objectToOrigin(request));
    if (objection.isPresent()) {
      Problem.of(HttpStatus.FORBIDDEN, objection.get()).send(request, response);
    } else {
      chain.doFilter(request, response);
    }
  }

  private Optional<String> objectToHost(HttpServletRequest request) {
    String host = request.getServerName().toLowerCase(Locale.ROOT);
    boolean anyName = settings.allowUnauthenticated() && settings.allowedHosts().isEmpty();
    return anyName
            || SAFE_HOST.matcher(host).matches()
            || settings.allowedHosts().stream().anyMatch(host::equalsIgnoreCase)
        ? Optional.empty()
        : Optional.of(
            "the Host %s is not this service's: use localhost, or see millrace.security.allowed-hosts"
                .formatted(Refusals.quote(host)));
  }

  private Optional<String> objectToOrigin(HttpServletRequest request) {
    String origin = request.getHeader(HttpHeaders.ORIGIN);
    String host = request.getHeader(HttpHeaders.HOST);
    // Images and scripts are fetched without an Origin. Following a link is harmless.
    boolean embedded =
        "cross-site".equals(request.getHeader("Sec-Fetch-Site"))
            && !"document".equals(request.getHeader("Sec-Fetch-Dest"));
    boolean allowed =
        origin == null
            ? !embedded
            : origin.equalsIgnoreCase("http://" + host)
                || origin.equalsIgnoreCase("https://" + host)
                || settings.allowedOrigins().contains(origin);
    return allowed
        ? Optional.empty()
        : Optional.of(
            "a page of another Origin may not call this service: see"
                + " millrace.security.allowed-origins");
  }
}
