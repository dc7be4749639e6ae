// Lists the app's routes. The app can be imported only inside workerd.
import { app } from "../../worker/http/app.ts";

export default { fetch: () => Response.json(app.routes.map(({ method, path }) => ({ method, path }))) };
