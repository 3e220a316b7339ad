package dev.millrace.server.security;

import dev.millrace.server.http.Problem;
import dev.millrace.tensor.Fault;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import org.springframework.boot.web.server.autoconfigure.ServerProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpStatus;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configurers.AbstractHttpConfigurer;
import org.springframework.security.config.http.SessionCreationPolicy;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.firewall.RequestRejectedHandler;
import org.springframework.web.cors.CorsConfiguration;
import org.springframework.web.filter.CorsFilter;

@Configuration(proxyBeanMethods = false)
class SecurityConfiguration {
  /** Probes, and pages that hold no data and must load before a token can be typed into them. */
  private static final String[] OPEN = {
    "/",
    "/index.html",
    "/console/**",
    "/webjars/**",
    "/actuator/health/**",
    "/v3/api-docs/**",
    "/v3/api-docs.yaml",
    "/swagger-ui.html",
    "/swagger-ui/**",
    "/v2/health/*"
  };

  @Bean
  SecurityFilterChain filters(
      HttpSecurity http,
      SecuritySettings settings,
      ServerProperties server,
      Authenticator authenticator) {
    http.csrf(AbstractHttpConfigurer::disable)
        .logout(AbstractHttpConfigurer::disable)
        .requestCache(AbstractHttpConfigurer::disable)
        .sessionManagement(
            sessions -> sessions.sessionCreationPolicy(SessionCreationPolicy.STATELESS));
    allowOrigins(http, settings.allowedOrigins());

    authenticator.checkMayListenOn(server.getAddress(), "server.address");
    authenticator
        .manager()
        .ifPresentOrElse(
            manager -> requireBearerToken(http, manager),
            () -> http.addFilterBefore(new BrowserGuard(settings), CorsFilter.class));
    return http.build();
  }

  @Bean
  static RequestRejectedHandler suspiciousRequests() {
    return (request, response, _) ->
        Problem.of(Fault.UNREADABLE, "the URL or a header holds characters that no route takes")
            .send(request, response);
  }

  private static void allowOrigins(HttpSecurity http, List<String> origins) {
    if (origins.isEmpty()) {
      http.cors(AbstractHttpConfigurer::disable);
      return;
    }
    CorsConfiguration allowed = new CorsConfiguration();
    allowed.setAllowedOrigins(origins);
    allowed.addAllowedMethod(CorsConfiguration.ALL);
    allowed.addAllowedHeader(CorsConfiguration.ALL);
    allowed.addExposedHeader(CorsConfiguration.ALL);
    http.cors(cors -> cors.configurationSource(_ -> allowed));
  }

  private static void requireBearerToken(HttpSecurity http, AuthenticationManager authenticator) {
    http.authorizeHttpRequests(
            requests ->
                requests
                    .requestMatchers(HttpMethod.GET, OPEN)
                    .permitAll()
                    .anyRequest()
                    .authenticated())
        .oauth2ResourceServer(
            resources ->
                resources
                    .authenticationManagerResolver(_ -> authenticator)
                    .authenticationEntryPoint(
                        (request, response, _) -> askForToken(request, response)));
  }

  private static void askForToken(HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    response.setHeader(HttpHeaders.WWW_AUTHENTICATE, "Bearer");
    Problem.of(HttpStatus.UNAUTHORIZED, Authenticator.ADVICE).send(request, response);
  }
}
