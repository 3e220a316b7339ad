package dev.millrace.server.cluster.membership;

import dev.millrace.server.http.Problem;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.springframework.http.HttpStatus;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Reads the replies of other pods that are used here, and not passed on. */
public final class Replies {
  private Replies() {}

  /** The body of a success. A refusal is raised as this pod's own. */
  public static InputStream body(ClassicHttpResponse reply) throws IOException {
    checkSuccess(reply);
    return reply.getEntity().getContent();
  }

  public static JsonNode json(ClassicHttpResponse reply) throws IOException {
    return parse(body(reply));
  }

  public static <T> T read(ClassicHttpResponse reply, Class<T> type) throws IOException {
    return JsonMapper.shared().treeToValue(json(reply), type);
  }

  public static boolean wasFound(ClassicHttpResponse reply) throws IOException {
    return reply.getCode() != HttpStatus.NOT_FOUND.value() && checkSuccess(reply);
  }

  /** Returns true, so that it can stand as a {@link Peer.ReplyReader}. */
  public static boolean checkSuccess(ClassicHttpResponse reply) throws IOException {
    HttpStatus status = HttpStatus.valueOf(reply.getCode());
    if (!status.is2xxSuccessful()) {
      JsonNode problem = parse(reply.getEntity().getContent());
      throw new Problem(
              status, problem.path("code").asString(), problem.path("detail").asString(), Map.of())
          .raise();
    }
    return true;
  }

  private static JsonNode parse(InputStream in) throws IOException {
    try {
      return JsonMapper.shared().readTree(in);
    } catch (JacksonException e) {
      throw new IOException(e);
    }
  }
}
