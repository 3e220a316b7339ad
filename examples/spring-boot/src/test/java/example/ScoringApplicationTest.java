package example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;

@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT)
class ScoringApplicationTest {
  @LocalServerPort int port;

  @Test
  void scoresWithTheModel() {
    float[] scores =
        client().post().uri("/scores").body(new float[] {1, 2, 3}).retrieve().body(float[].class);
    assertThat(scores).containsExactly(4.5f, 4.5f);
  }

  @Test
  void servesNothingOfMillracesOwnService() {
    for (String path : new String[] {"/", "/devices", "/console/index.html"}) {
      assertThatThrownBy(() -> client().get().uri(path).retrieve().toBodilessEntity())
          .isInstanceOf(HttpClientErrorException.NotFound.class);
    }
  }

  private RestClient client() {
    return RestClient.create("http://localhost:" + port);
  }
}
