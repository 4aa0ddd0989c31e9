"""What the sample shop sells. The brands are made up."""

# ruff: noqa: E501

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """A kind of product. Its drawing is service/static/sample/<name>.svg."""

    name: str
    shelf: str  # its category within the department
    price: float  # of a typical one
    styles: str  # separated by commas
    blurb: str
    goes_with: tuple[str, ...]  # the kinds that shoppers add to it
    sizes: tuple[str, ...] = ()
    used_up: bool = False  # people buy the same one again


@dataclass(frozen=True)
class Department:
    name: str
    brands: tuple[str, ...]
    finishes: tuple[str, ...]  # colours
    kinds: tuple[Kind, ...]


_SIZES = ("S", "M", "L")

# fmt: off
DEPARTMENTS = (
    Department("Coffee", ("Brewmoor", "Kettlewick", "Oltavera"), ("Steel", "Black", "Copper", "Cream"), (
        Kind("Coffee Maker", "Brewers", 48, "Pour-Over, Stovetop, Cold Brew, Plunger",
             "Brews two to four cups at home.", ("Coffee Grinder", "Coffee Beans")),
        Kind("Coffee Grinder", "Grinders", 65, "Hand, Electric Burr, Travel, Espresso",
             "Grinds beans evenly, from fine to coarse.", ("Coffee Beans", "Coffee Maker")),
        Kind("Coffee Beans", "Beans", 13, "Ethiopian, Colombian, Decaf, Dark Roast, Espresso Blend",
             "Whole beans, roasted in small batches.", ("Mug",), ("250 g", "1 kg"), used_up=True),
        Kind("Mug", "Cups", 14, "Stoneware, Enamel, Insulated, Double-Wall",
             "Keeps coffee and tea warm.", ("Coffee Beans",)),
        Kind("Kettle", "Brewers", 55, "Gooseneck, Electric, Whistling",
             "Heats and pours water for coffee and tea.", ("Coffee Maker", "Mug")),
    )),
    Department("Camping", ("Fellstrand", "Torvanna", "Pikehollow"), ("Moss", "Orange", "Slate", "Sand"), (
        Kind("Tent", "Shelter", 210, "Two-Person, Ultralight, Family, Four-Season",
             "Pitches quickly and keeps out rain and wind.", ("Sleeping Bag", "Lantern")),
        Kind("Sleeping Bag", "Sleep", 120, "Down, Summer, Winter, Mummy",
             "Warm on cold nights and small in a pack.", ("Sleeping Mat",)),
        Kind("Sleeping Mat", "Sleep", 52, "Inflatable, Foam, Insulated",
             "Cushions and insulates on hard ground.", ("Sleeping Bag", "Lantern")),
        Kind("Lantern", "Light", 28, "Rechargeable, Solar, Pocket",
             "Lights a tent or a camp table all evening.", ("Camp Stove",)),
        Kind("Camp Stove", "Cooking", 46, "Gas, Wood-Burning, Compact",
             "Boils water outdoors in minutes.", ("Lantern", "Mug")),
        Kind("Backpack", "Packs", 95, "Day, Trekking, Roll-Top, Waterproof",
             "Carries camping gear in comfort.", ("Tent", "Jacket")),
    )),
    Department("Clothing", ("Wendlow", "Marrowby", "Isketh"), ("Navy", "Red", "Oatmeal", "Forest"), (
        Kind("Jacket", "Outerwear", 130, "Rain, Quilted, Waxed Cotton, Fleece",
             "An outer layer for wet and cold days.", ("Scarf", "Jumper"), _SIZES),
        Kind("Jumper", "Knitwear", 75, "Merino, Cable-Knit, Lambswool, Roll-Neck",
             "A soft, warm knit for autumn and winter.", ("Shirt", "Scarf"), _SIZES),
        Kind("Scarf", "Accessories", 32, "Wool, Cashmere, Tartan, Ribbed",
             "Long enough to wrap twice.", ("Hat",)),
        Kind("Hat", "Accessories", 24, "Wool, Bobble, Fleece-Lined",
             "Keeps the ears warm in winter.", ("Scarf", "Socks")),
        Kind("Shirt", "Shirts", 49, "Linen, Oxford, Flannel, Denim",
             "A relaxed fit with long sleeves.", ("Jumper",), _SIZES),
        Kind("Socks", "Accessories", 12, "Hiking, Merino, Cotton",
             "Cushioned at the heel and toe.", ("Hat",), used_up=True),
    )),
    Department("Kitchen", ("Hearthane", "Quillon Vale", "Sorrelby"), ("Graphite", "White", "Blue", "Olive"), (
        Kind("Pan", "Cookware", 58, "Cast Iron, Non-Stick, Carbon Steel, Griddle",
             "Sears and fries on any hob.", ("Spatula", "Knife")),
        Kind("Knife", "Knives", 62, "Chef's, Paring, Bread, Santoku",
             "A balanced blade that holds its edge.", ("Chopping Board",)),
        Kind("Chopping Board", "Preparation", 30, "Oak, Bamboo, End-Grain",
             "Kind to knives and easy to clean.", ("Knife", "Mixing Bowl")),
        Kind("Spatula", "Utensils", 11, "Silicone, Slotted, Beechwood",
             "Turns and scrapes without scratching.", ("Pan",)),
        Kind("Mixing Bowl", "Baking", 22, "Ceramic, Nesting, Glass",
             "Deep enough for dough and batter.", ("Baking Tin", "Spatula")),
        Kind("Baking Tin", "Baking", 18, "Loaf, Springform, Muffin",
             "Bakes evenly and releases cleanly.", ("Mixing Bowl",)),
    )),
    Department("Garden", ("Thistlewend", "Loamsby", "Verdanock"), ("Green", "Terracotta", "Zinc", "Chalk"), (
        Kind("Planter", "Pots", 26, "Window, Hanging, Self-Watering, Raised",
             "Drains well, indoors or on a balcony.", ("Seeds", "Watering Can")),
        Kind("Seeds", "Seeds", 4, "Tomato, Basil, Wildflower, Chilli, Sweet Pea",
             "Sow in spring for a summer crop.", ("Trowel", "Planter"), ("50 seeds", "200 seeds"), used_up=True),
        Kind("Watering Can", "Watering", 29, "Long-Spout, Galvanised, Indoor",
             "A gentle shower for seedlings and pots.", ("Planter",)),
        Kind("Trowel", "Tools", 16, "Potting, Narrow, Ash-Handled",
             "For planting out and weeding.", ("Secateurs",)),
        Kind("Secateurs", "Tools", 34, "Bypass, Anvil, Ratchet",
             "Prunes stems with a clean cut.", ("Trowel",)),
    )),
    Department("Stationery", ("Inkerlane", "Folioth", "Nibbenry"), ("Charcoal", "Teal", "Mustard", "Plum"), (
        Kind("Notebook", "Paper", 15, "Dotted, Ruled, Pocket, Hardback",
             "Thick paper that lies flat for writing.", ("Pen",), used_up=True),
        Kind("Pen", "Writing", 36, "Fountain, Brass, Calligraphy, Rollerball",
             "Writes smoothly and can be refilled.", ("Ink", "Notebook")),
        Kind("Ink", "Writing", 11, "Bottled, Waterproof, Shimmer",
             "For fountain and dip pens.", ("Pen", "Notebook"), used_up=True),
        Kind("Desk Lamp", "Desk", 68, "Clamp, Dimmable, Architect's",
             "Steady light for reading and writing.", ("Desk Tidy",)),
        Kind("Desk Tidy", "Desk", 21, "Walnut, Felt, Stacking",
             "A place for pens, clips and notes.", ("Pen", "Desk Lamp")),
    )),
)
# fmt: on
