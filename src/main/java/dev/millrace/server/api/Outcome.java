package dev.millrace.server.api;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.Difference;
import dev.millrace.engine.Finding;
import dev.millrace.engine.Result;
import dev.millrace.server.http.Reply;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.format.LiteralFormat;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import tools.jackson.core.JsonGenerator;

/** What an execution gave, as a reply or a job shows it. */
record Outcome(Compilation compilation, Result result) {
  static void writeProgram(Compilation compilation, JsonGenerator json) {
    json.writeStringProperty("executable", compilation.executable().id())
        .writeBooleanProperty("cached", compilation.cached())
        .writeStringProperty("platform", compilation.executable().platform());
  }

  void writeFields(OutputStyle output, JsonGenerator json) {
    json.writeArrayPropertyStart("results");
    result.values().forEach(value -> output.write(value, json));
    json.writeEndArray();
    json.writeObjectPropertyStart("timings")
        .writeNumberProperty("compileMillis", compilation.compileMillis())
        .writeArrayPropertyStart("executeMillis");
    result.executeMillis().forEach(millis -> json.writeNumber(millis.doubleValue()));
    json.writeEndArray().writeEndObject();
    if (!result.differences().isEmpty()) {
      writeComparison(json);
    }
    json.writeArrayPropertyStart("findings");
    result.findings().forEach(finding -> writeFinding(finding, json));
    json.writeEndArray();
    result.profile().ifPresent(profile -> ProfileJson.write(profile, json.writeName("profile")));
  }

  /** A binary reply. The results of several replicas are a tuple. */
  void send(LiteralFormat format, Reply reply) throws IOException {
    List<Literal> literals = result.literals();
    reply
        .header("Millrace-Executable", compilation.executable().id())
        .header("Millrace-Platform", compilation.executable().platform())
        .header("Millrace-Cached", compilation.cached())
        .header("Millrace-Execute-Millis", result.executeMillis().getLast())
        .literal(format, literals.size() == 1 ? literals.getFirst() : new TupleLiteral(literals));
  }

  private static void writeFinding(Finding finding, JsonGenerator json) {
    json.writeStartObject()
        .writeStringProperty("kind", finding.kind().name().toLowerCase(Locale.ROOT))
        .writeNumberProperty("replica", finding.replica())
        .writeStringProperty("instruction", finding.instruction())
        .writeStringProperty("opcode", finding.opcode())
        .writeStringProperty("shape", finding.shape())
        .writeNumberProperty("line", finding.line())
        .writeNumberProperty("column", finding.column())
        .writeEndObject();
  }

  private void writeComparison(JsonGenerator json) {
    json.writeArrayPropertyStart("comparison");
    for (int replica = 0; replica < result.differences().size(); replica++) {
      List<Difference> differences = result.differences().get(replica);
      for (int leaf = 0; leaf < differences.size(); leaf++) {
        Difference difference = differences.get(leaf);
        json.writeStartObject()
            .writeNumberProperty("replica", replica)
            .writeNumberProperty("leaf", leaf)
            .writeNumberProperty("maxAbsoluteDifference", difference.maxAbsolute())
            .writeNumberProperty("maxRelativeDifference", difference.maxRelative())
            .writeNumberProperty("position", difference.position())
            .writeEndObject();
      }
    }
    json.writeEndArray();
  }
}
