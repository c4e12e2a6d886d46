package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.List;
import java.util.Objects;
import org.apache.rocketmq.client.trace.TraceBean;
import org.apache.rocketmq.client.trace.TraceContext;
import org.apache.rocketmq.client.trace.TraceDataEncoder;

/** One record of a trace message, as RocketMQ's own decoder reads it. */
record Trace(String type, Instant at, String region, String group, boolean success, String topic, String id,
    String offsetId, String tag, String keys, String brokerAddr, int bodySize, String messageType,
    String decision, boolean fromCheck) {

  static List<Trace> decode(byte[] body) {
    return TraceDataEncoder.decoderFromTraceDataString(new String(body, UTF_8)).stream().map(Trace::of).toList();
  }

  private static Trace of(TraceContext c) {
    TraceBean b = c.getTraceBeans().get(0);
    return new Trace(c.getTraceType().name(), Instant.ofEpochMilli(c.getTimeStamp()), c.getRegionId(),
        c.getGroupName(), c.isSuccess(), b.getTopic(), b.getMsgId(), b.getOffsetMsgId(), b.getTags(), b.getKeys(),
        b.getStoreHost(), b.getBodyLength(), Objects.toString(b.getMsgType(), null),
        Objects.toString(b.getTransactionState(), null), b.isFromTransactionCheck());
  }
}
