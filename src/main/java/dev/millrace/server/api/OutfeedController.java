package dev.millrace.server.api;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Job;
import dev.millrace.engine.JobStatus;
import dev.millrace.engine.Jobs;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Reply;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

@RestController
@Routed(To.JOB_PART)
final class OutfeedController {
  private static final int DEFAULT_LIMIT = 1000;

  /** How often a quiet stream of events says something, which is how it learns of a lost client. */
  private static final Duration HEARTBEAT = Duration.ofSeconds(5);

  private record PageJson(List<EntryJson> values, long next, JobStatus.State state, boolean done) {
    PageJson(Job job, OutfeedPage page, OutputStyle output) {
      this(
          page.values().stream().map(it -> new EntryJson(it, output)).toList(),
          page.next(),
          job.status().state(),
          page.done());
    }
  }

  private record EntryJson(long index, int replica, long step, Object value) {
    EntryJson(OutfeedPage.Entry it, OutputStyle output) {
      this(it.index(), it.replica(), it.step(), output.json(Value.of(it.value())));
    }
  }

  private final Jobs jobs;

  OutfeedController(Engine engine) {
    this.jobs = engine.jobs();
  }

  @GetMapping("/jobs/{id}/outfeed")
  void poll(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("from", "limit", "wait", "output", "peek");
    Job job = jobs.get(id, exchange.owner());
    String settled = exchange.header(Exchange.DELIVERY);
    if (settled != null && exchange.isForwarded()) {
      // The pod that passed a claimed page on says whether the client was there to take it.
      long next = Long.parseLong(settled);
      settle(job, new OutfeedPage(List.of(), Math.abs(next), false), next > 0);
      return;
    }
    OptionalLong from = options.number("from", 0).stream().mapToLong(i -> i).findAny();
    int limit = options.count("limit", 1).orElse(DEFAULT_LIMIT);
    Duration wait = exchange.patience(options, Duration.ZERO);
    OutputStyle output = OutputStyle.onHost(options, OutputStyle.DATA);
    Reply reply = exchange.reply();
    boolean peek = options.flag("peek").orElse(false);
    if (reply.acceptsEvents() && !exchange.isHead()) {
      if (peek) {
        throw Refusals.invalid("peek gives pages, not a stream of events");
      }
      String last = exchange.header("Last-Event-ID");
      streamEvents(job, last == null || last.isBlank() ? from : after(last), limit, output, reply);
      return;
    }
    LiteralFormat format = reply.acceptedFormat();
    int count = format == LiteralFormat.JSON ? limit : 1;
    if (peek) {
      send(job, job.peek(from, count, wait), format, output, reply);
    } else if (exchange.isHead()) {
      send(job, job.follow(from.orElseGet(job::undelivered), count, wait), format, output, reply);
    } else if (from.isPresent()) {
      OutfeedPage page = job.poll(from, count, wait);
      send(job, page, format, output, reply);
      job.delivered(page);
    } else {
      sendClaimed(job, job.claim(count, wait), format, output, exchange);
    }
  }

  private static void settle(Job job, OutfeedPage page, boolean arrived) {
    if (arrived) {
      job.delivered(page);
    } else {
      job.giveBack(page);
    }
  }

  private static void sendClaimed(
      Job job, OutfeedPage page, LiteralFormat format, OutputStyle output, Exchange exchange)
      throws IOException {
    Reply reply = exchange.reply().inTwoSteps(true);
    if (page.values().isEmpty()) {
      send(job, page, format, output, reply);
      return;
    }
    if (exchange.isForwarded()) {
      reply.header(Exchange.DELIVERY, page.next());
    }
    boolean sent = false;
    try {
      send(job, page, format, output, reply);
      sent = true;
    } finally {
      if (!sent || !exchange.isForwarded()) {
        settle(job, page, sent);
      }
    }
  }

  private static void send(
      Job job, OutfeedPage page, LiteralFormat format, OutputStyle output, Reply reply)
      throws IOException {
    if (format == LiteralFormat.JSON) {
      reply.json(new PageJson(job, page, output));
    } else {
      sendBinary(job, page, format, reply);
    }
  }

  private static void sendBinary(Job job, OutfeedPage page, LiteralFormat format, Reply reply)
      throws IOException {
    reply
        .header("Millrace-Next", page.next())
        .header("Millrace-State", job.status().state())
        .header("Millrace-Done", page.done());
    if (page.values().isEmpty()) {
      reply.status(HttpStatus.NO_CONTENT);
      return;
    }
    OutfeedPage.Entry entry = page.values().getFirst();
    reply
        .header("Millrace-Index", entry.index())
        .header("Millrace-Replica", entry.replica())
        .header("Millrace-Step", entry.step())
        .literal(format, entry.value());
  }

  private static void streamEvents(
      Job job, OptionalLong from, int limit, OutputStyle output, Reply reply) throws IOException {
    // Before the first byte, so that an index that has been released is still a 410.
    OutfeedPage first =
        from.isPresent()
            ? job.poll(from, limit, Duration.ZERO)
            : job.follow(job.undelivered(), limit, Duration.ZERO);
    OutputStream out =
        reply.header("X-Accel-Buffering", "no").stream(MediaType.TEXT_EVENT_STREAM_VALUE);
    for (OutfeedPage page = first; ; page = job.follow(page.next(), limit, HEARTBEAT)) {
      for (OutfeedPage.Entry entry : page.values()) {
        writeEvent("id: " + entry.index(), new EntryJson(entry, output), out);
      }
      if (page.done()) {
        OutfeedPage end = new OutfeedPage(List.of(), page.next(), true);
        writeEvent("event: done", new PageJson(job, end, output), out);
        return;
      }
      if (page.values().isEmpty()) {
        out.write(":\n\n".getBytes(UTF_8));
      }
      out.flush();
    }
  }

  private static OptionalLong after(String lastEventId) {
    try {
      return OptionalLong.of(Math.addExact(Long.parseLong(lastEventId.strip()), 1));
    } catch (NumberFormatException | ArithmeticException e) {
      throw Refusals.invalid("Last-Event-ID must be an index, not " + Refusals.quote(lastEventId));
    }
  }

  private static void writeEvent(String head, Object data, OutputStream out) throws IOException {
    out.write((head + "\ndata: ").getBytes(UTF_8));
    Reply.JSON.writeValue(out, data);
    out.write("\n\n".getBytes(UTF_8));
  }
}
