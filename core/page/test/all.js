// Every test that needs a browser. In one process, they share it and the pages that they make.

import "./following.test.js";
import "./layout.test.js";
import "./page.test.js";
import "./services.test.js";
import "./truth.test.js";
