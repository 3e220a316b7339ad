package dev.millrace.server.api;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_DEFAULT;
import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_EMPTY;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.millrace.engine.Difference;
import dev.millrace.engine.Finding;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Reply;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.format.LiteralFormat;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** What an execution gave, as a reply or a job shows it. */
record Outcome(ProgramJson program, double compileMillis, boolean owned, Result result) {
  /** Which executable ran. */
  record ProgramJson(
      String executable,
      @JsonInclude(NON_EMPTY) Optional<Integer> version,
      boolean cached,
      String platform) {
    ProgramJson(ResolvedProgram it) {
      this(
          it.executable().id(),
          it.version(),
          it.compilation().cached(),
          it.executable().platform());
    }
  }

  record ResultJson(
      List<Object> results,
      Timings timings,
      @JsonInclude(NON_EMPTY) List<Comparison> comparison,
      List<FindingJson> findings,
      @JsonInclude(NON_EMPTY) Optional<ProfileJson> profile) {}

  record Timings(double compileMillis, List<Double> executeMillis) {}

  record Comparison(
      int replica,
      int leaf,
      double maxAbsoluteDifference,
      double maxRelativeDifference,
      long position) {}

  record FindingJson(
      String kind,
      @JsonUnwrapped @JsonIgnoreProperties({"kind", "source", "operands", "omitted"})
          Finding finding,
      @JsonInclude(NON_EMPTY) String source,
      @JsonInclude(NON_EMPTY) List<Object> operands,
      @JsonInclude(NON_DEFAULT) long omitted) {
    FindingJson(Finding finding) {
      this(
          finding.kind().name().toLowerCase(Locale.ROOT),
          finding,
          finding.source(),
          finding.operands().stream().map(Value::of).map(OutputStyle.DATA::json).toList(),
          finding.omitted());
    }
  }

  record ExecutionJson(@JsonUnwrapped ProgramJson program, @JsonUnwrapped ResultJson result) {}

  Outcome(ResolvedProgram program, Result result) {
    this(new ProgramJson(program), program.compilation().compileMillis(), program.owned(), result);
  }

  ExecutionJson json(OutputStyle output) {
    return new ExecutionJson(program, resultJson(output));
  }

  ResultJson resultJson(OutputStyle output) {
    return new ResultJson(
        result.values().stream().map(output::json).toList(),
        new Timings(compileMillis, result.executeMillis()),
        comparison(),
        // A callback's operands may be the weights of someone else's model.
        owned ? result.findings().stream().map(FindingJson::new).toList() : List.of(),
        result.profile().map(ProfileJson::new));
  }

  /** A binary reply. The results of several replicas are a tuple. */
  void send(LiteralFormat format, Reply reply) throws IOException {
    List<Literal> literals = result.literals();
    program.version().ifPresent(version -> reply.header("Millrace-Version", version));
    reply
        .header("Millrace-Executable", program.executable())
        .header("Millrace-Platform", program.platform())
        .header("Millrace-Cached", program.cached())
        .header("Millrace-Execute-Millis", result.executeMillis().getLast())
        .literal(format, literals.size() == 1 ? literals.getFirst() : new TupleLiteral(literals));
  }

  private List<Comparison> comparison() {
    List<Comparison> all = new ArrayList<>();
    for (int replica = 0; replica < result.differences().size(); replica++) {
      int leaf = 0;
      for (Difference it : result.differences().get(replica)) {
        all.add(new Comparison(replica, leaf++, it.maxAbsolute(), it.maxRelative(), it.position()));
      }
    }
    return all;
  }
}
