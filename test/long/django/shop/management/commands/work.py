import random
from datetime import timedelta

from django.contrib.auth.models import Group, Permission, User
from django.core.management import BaseCommand
from django.db.models import F
from django.test import Client
from django.utils import timezone

from shop.models import NEXT_RELEASE, Tag, Ticket


class Command(BaseCommand):
    help = "Signs a user up, who files tickets about a word, and changes some earlier ones."

    def add_arguments(self, parser):
        parser.add_argument("word")

    def handle(self, word, **options):
        user = User.objects.create_superuser(word)
        group = Group.objects.create(name=word)
        group.permissions.set(Permission.objects.filter(codename__endswith="ticket"))
        user.groups.add(group)
        browser = Client()
        browser.force_login(user)
        page = {"url": f"/{word}/", "title": word, "content": "Grüße 😀", "sites": 1}
        assert browser.post("/admin/flatpages/flatpage/add/", page).status_code == 302

        tag = Tag.objects.create(name=word)
        for number in range(20):
            ticket = Ticket.objects.create(
                owner=user,
                title=f"About {word} {number}",
                price=number / 4,
                details={"z": [number, None], "a": "é"},
                address=random.choice(["192.0.2.1", "2001:db8::1"]),
                remind_at=timezone.now().time(),
                spent=timedelta(days=number, microseconds=number),
            )
            ticket.tags.add(tag)
        for ticket in Ticket.objects.order_by("?")[:10]:
            ticket.open = not ticket.open
            ticket.spent += timedelta(seconds=1)
            if NEXT_RELEASE:
                ticket.urgent, ticket.closed = True, timezone.now()
            ticket.save()
        Ticket.objects.filter(open=True).update(views=F("views") + 1)
        Ticket.objects.exclude(title__endswith=" 0").order_by("?").first().delete()
