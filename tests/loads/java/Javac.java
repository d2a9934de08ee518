// Javac SECONDS ARGUMENT...: runs javac with those arguments again and again, in one JVM.
import java.util.Arrays;
import javax.tools.ToolProvider;

public class Javac {
    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        String[] rest = Arrays.copyOfRange(arguments, 1, arguments.length);
        while (System.nanoTime() < end)
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, rest) != 0)
                System.exit(1);
    }
}
