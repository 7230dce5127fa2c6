// Reads the shop example's keys. Needs Jedis and its dependencies on the class path.
import java.net.URI;
import java.nio.charset.StandardCharsets;
import org.json.JSONObject;
import redis.clients.jedis.Jedis;

public class Client {
    public static void main(String[] args) throws Exception {
        URI url = URI.create(System.getenv().getOrDefault("REDIS_URL", "redis://127.0.0.1:6379"));
        try (Jedis cache = new Jedis(url)) {
            // Tiercel loads a missing key from MySQL. A missing row is null.
            System.out.println(new JSONObject(cache.get("shop:1")).getString("name"));
            System.out.println(cache.get("shop:404"));

            // After a commit of your own, this makes the next read show it.
            cache.sendCommand(() -> "CACHE.SYNC".getBytes(StandardCharsets.US_ASCII));

            // Other keys are ordinary Redis keys.
            cache.setex("greeting", 60, "hello");
            System.out.println(cache.get("greeting"));
        }
    }
}
