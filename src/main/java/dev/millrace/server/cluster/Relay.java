package dev.millrace.server.cluster;

import dev.millrace.server.cluster.membership.Peer;
import dev.millrace.server.http.Exchange;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.apache.hc.client5.http.classic.methods.HttpUriRequestBase;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.Header;
import org.apache.hc.core5.http.HttpEntity;
import org.apache.hc.core5.http.io.entity.EntityTemplate;
import org.jspecify.annotations.Nullable;

/** Passes one request to another pod, and its reply back, a block at a time. */
record Relay(HttpServletRequest request, HttpServletResponse response, Exchange exchange) {
  private static final int BLOCK_BYTES = 32 << 10;
  private static final List<String> REQUEST_HEADERS =
      List.of("Accept", "Content-Type", "Content-Encoding", "Last-Event-ID");
  private static final Pattern REPLY_HEADERS =
      Pattern.compile(
          "(?i)Content-Type|Retry-After|WWW-Authenticate|X-Accel-Buffering|Millrace-.*");

  private interface ClientAction {
    void run() throws IOException;
  }

  /** The path within the service, as the client wrote it. */
  String path() {
    return request.getRequestURI().substring(request.getContextPath().length());
  }

  void to(Peer owner) {
    String query = request.getQueryString() == null ? "" : "?" + request.getQueryString();
    HttpUriRequestBase call = owner.request(request.getMethod(), path() + query, exchange);
    for (String name : REQUEST_HEADERS) {
      Optional.ofNullable(request.getHeader(name)).ifPresent(value -> call.setHeader(name, value));
    }
    if (request.getMethod().equals("POST")) {
      call.setEntity(
          new EntityTemplate(request.getContentLengthLong(), null, null, out -> upload(call, out)));
    }
    AtomicReference<@Nullable String> claimed = new AtomicReference<>();
    boolean arrived = false;
    try {
      arrived = owner.call(call, reply -> reply(reply, claimed::set));
    } finally {
      String next = claimed.get();
      if (next != null) {
        settle(owner, next, arrived);
      }
    }
  }

  private void upload(HttpUriRequestBase call, OutputStream out) throws IOException {
    byte[] block = new byte[BLOCK_BYTES];
    for (int count; (count = readBody(call, block)) >= 0; ) {
      out.write(block, 0, count);
    }
  }

  private int readBody(HttpUriRequestBase call, byte[] block) {
    try {
      return request.getInputStream().read(block);
    } catch (IOException e) {
      // Otherwise the last chunk would still be sent, and half a body would pass for a whole one.
      call.cancel();
      throw new UncheckedIOException(e);
    }
  }

  /** Gives {@code claimed} the end of a page of outfeed whose fate the owner waits to hear. */
  private boolean reply(ClassicHttpResponse reply, Consumer<String> claimed) throws IOException {
    Optional<String> delivery =
        Optional.ofNullable(reply.getFirstHeader(Exchange.DELIVERY)).map(Header::getValue);
    delivery.ifPresent(claimed);
    reply.removeHeaders(Exchange.DELIVERY);
    response.setStatus(reply.getCode());
    for (Header header : reply.getHeaders()) {
      if (REPLY_HEADERS.matcher(header.getName()).matches()) {
        response.setHeader(header.getName(), header.getValue());
      }
    }
    // Headers and body in two writes, as only the second fails if the client has gone.
    if (delivery.isPresent()) {
      atClient(response::flushBuffer);
    }
    HttpEntity body = reply.getEntity();
    if (body != null) {
      download(
          body.getContent(), String.valueOf(body.getContentType()).startsWith("text/event-stream"));
    }
    if (delivery.isPresent()) {
      atClient(response::flushBuffer);
    }
    return true;
  }

  private void download(InputStream in, boolean live) throws IOException {
    byte[] block = new byte[BLOCK_BYTES];
    for (int count; (count = in.read(block)) >= 0; ) {
      int length = count;
      atClient(() -> response.getOutputStream().write(block, 0, length));
      if (live) {
        atClient(response::flushBuffer);
      }
    }
  }

  /** The reply has not ended yet, so the client's next poll comes after this. */
  private void settle(Peer owner, String next, boolean arrived) {
    HttpUriRequestBase call = owner.request("HEAD", path(), exchange);
    call.setHeader(Exchange.DELIVERY, arrived ? next : "-" + next);
    owner.send(call, ClassicHttpResponse::getCode);
  }

  /** A client that goes away must not count against the pod. */
  private static void atClient(ClientAction action) {
    try {
      action.run();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
